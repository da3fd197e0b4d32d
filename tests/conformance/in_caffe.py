"""Runs under real Caffe's Python 3.6. Serves calls from `oracle.py`, each in a fork, since Caffe aborts on errors."""

import os
import pickle
import sys
import tempfile
import traceback

import caffe
import numpy as np


def run(name, source, arguments, folder, answer):
    os.chdir(folder)
    sys.path.insert(0, folder)
    namespace = {"caffe": caffe, "np": np}
    exec(source, namespace)
    pickle.dump(namespace[name](*arguments), answer)
    answer.flush()


def serve(request):
    with tempfile.TemporaryFile() as answer, tempfile.TemporaryFile() as log:
        child = os.fork()
        if not child:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
            try:
                run(*request, answer)
                os._exit(0)
            except BaseException:
                traceback.print_exc()
                sys.stderr.flush()
                os._exit(1)
        failed = os.waitpid(child, 0)[1]
        answer.seek(0)
        log.seek(0)
        return (None, log.read().decode(errors="replace")) if failed else (answer.read(), None)


while sys.stdin.buffer.peek(1):
    pickle.dump(serve(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    sys.stdout.buffer.flush()

import numpy as np

from blobwire.engine import pycaffe as caffe
from blobwire.proto.messages import NetParameter
from blobwire.proto.prototxt import parse


def test_net_spec(both):
    def script():
        from caffe import layers as L
        from caffe import params as P

        n = caffe.NetSpec()
        n.data, n.label = L.Data(
            source="db", backend=P.Data.LMDB, batch_size=4, ntop=2, include={"phase": caffe.TRAIN},
            transform_param={"scale": 1 / 255, "mean_value": [1, 2, 3]},
        )  # fmt: skip
        n.conv = L.Convolution(n.data, kernel_size=3, num_output=2, param=[{"lr_mult": 1}, {"lr_mult": 2}], name="c")
        n["conv/relu"] = L.ReLU(n.conv, in_place=True)
        pool = L.Pooling(L.BatchNorm(n["conv/relu"], in_place=True), pool=P.Pooling.AVE, kernel_size=2)
        n.up = L.Deconvolution(pool, convolution_param={"kernel_size": [2, 3], "weight_filler": {"type": "bilinear"}})
        parts = L.Slice(L.Eltwise(n.up, L.TanH(n.up), operation=P.Eltwise.MAX), ntop=2, slice_point=1)
        n.silence = L.Silence(parts[0], ntop=0)
        n.shaped = L.Reshape(parts[1], shape={"dim": [0, -1]})
        n.py = L.Python(n.shaped, module="m", layer="K", param_str=str({"a": "b"}), loss_weight=0.5)
        n.extra = L.Scale(bottom="data", bias_term=1, filler={"value": np.float32(0.5)}, axis=np.int64(1))
        n.x = L.Input(shape=[{"dim": [1, 2]}])
        n.loss = L.SoftmaxWithLoss(n.shaped, n.label, loss_param={"ignore_label": 255}, propagate_down=[True, False])
        return [str(net) for net in (n.to_proto(), pool.to_proto(), caffe.to_proto(n.loss, n.x))], list(n.tops)

    def same_nets(ours, theirs):
        assert [parse(text, NetParameter) for text in ours[0]] == [parse(text, NetParameter) for text in theirs[0]]
        assert ours[1] == theirs[1]

    both(script, compare=same_nets)


def test_coord_map(both):
    def script():
        from caffe import layers as L
        from caffe.coord_map import coord_map_from_to, crop

        n = caffe.NetSpec()
        n.data = L.Input(shape={"dim": [1, 1, 100, 100]})
        n.conv = L.Convolution(n.data, kernel_size=[3, 5], pad=100, dilation=2)
        n.pool = L.Pooling(L.ReLU(n.conv, in_place=True), kernel_size=2, stride=2)
        n.deep = L.Pooling(n.pool, kernel_size=2, stride=2)
        n.up = L.Deconvolution(n.deep, convolution_param={"kernel_size": 4, "stride": 2})
        n.cut = crop(n.up, n.pool)
        n.full = L.Deconvolution(L.Eltwise(n.cut, n.pool), convolution_param={"kernel_size": 4, "stride": 2})
        maps = [coord_map_from_to(a, b) for a, b in ((n.deep, n.data), (n.data, n.full), (n.cut, n.conv))]
        offsets = [list(map(int, top.fn.params["crop_param"]["offset"])) for top in (n.cut, crop(n.full, n.data))]
        refusals = []
        for a, b in ((n.pool, n.data), (n.data, n.full), (L.InnerProduct(n.data), n.data)):
            try:
                crop(a, b)
            except Exception as error:
                refusals.append(type(error).__name__)
        return (
            [(axis, np.float64(a) * np.ones(2), np.float64(b) * np.ones(2)) for axis, a, b in maps],
            offsets,
            refusals,
        )

    both(script)

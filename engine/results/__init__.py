"""What a trained net gets right and wrong, and what goes on inside it."""

from .evaluation import Evaluation, evaluate
from .inspection import Inspection, Inspector
from .trained import Trained

__all__ = ["Evaluation", "Inspection", "Inspector", "Trained", "evaluate"]

"""Layer types that public nets take from forks of Caffe."""

_TYPES = {
    "the SSD fork of Caffe": (
        "AnnotatedData DetectionEvaluate DetectionOutput MultiBoxLoss Normalize Permute PriorBox VideoData"
    ),
    "the Faster R-CNN fork of Caffe": "ROIPooling SmoothL1Loss",
    "the R-FCN fork of Caffe": "BoxAnnotatorOHEM PSROIPooling",
    "NVIDIA's fork of Caffe": "DetectNetTransformation L1Loss",
    "the SegNet fork of Caffe": "DenseImageData Upsample",
    "the DeepLab fork of Caffe": "ImageSegData Interp SegAccuracy",
    "the SENet fork of Caffe": "Axpy",
    "the C3D fork of Caffe": "Convolution3D Pooling3D",
    "a fork of Caffe": (
        "BN CenterLoss ConvolutionDepthwise DepthwiseConvolution ROIAlign ReLU6 Reorg ShuffleChannel TripletLoss"
    ),
}

FORK_OF = {name: fork for fork, names in _TYPES.items() for name in names.split()}
SAME_AS = {"DepthwiseConvolution": "Convolution"}  # it takes the same settings

"""Every layer that the oldest torch has in torch.nn, saved whole, with unusual settings."""

import torch
from torch import nn

from crossload import TorchCase


class Scaled(nn.Module):
    """Gives a container of parameters a forward pass."""

    def __init__(self, scales):
        super().__init__()
        self.scales = scales

    def forward(self, batch):
        for scale in self.scales.values() if hasattr(self.scales, "values") else self.scales:
            batch = batch * scale
        return batch


class Layer(TorchCase):
    name = "torch_layer"
    source = ""
    variants = {
        "AdaptiveAvgPool1d": {"source": "AdaptiveAvgPool1d(3)"},
        "AdaptiveAvgPool2d": {"source": "AdaptiveAvgPool2d(3)"},
        "AdaptiveAvgPool3d": {"source": "AdaptiveAvgPool3d(3)"},
        "AdaptiveLogSoftmaxWithLoss": {"source": "AdaptiveLogSoftmaxWithLoss(16, 9, [3, 6], 2.0)"},
        "AdaptiveMaxPool1d": {"source": "AdaptiveMaxPool1d(3)"},
        "AdaptiveMaxPool2d": {"source": "AdaptiveMaxPool2d(3)"},
        "AdaptiveMaxPool3d": {"source": "AdaptiveMaxPool3d(3)"},
        "AlphaDropout": {"source": "AlphaDropout(0.2)"},
        "AvgPool1d": {"source": "AvgPool1d(3, 2, 1, True)"},
        "AvgPool2d": {"source": "AvgPool2d(3, 2, 1, True)"},
        "AvgPool3d": {"source": "AvgPool3d(3, 2, 1, True)"},
        "BCELoss": {"source": "BCELoss()"},
        "BCEWithLogitsLoss": {"source": "BCEWithLogitsLoss(pos_weight=torch.rand(4))"},
        "BatchNorm1d": {"source": "BatchNorm1d(3, 0.01, 0.3)"},
        "BatchNorm2d": {"source": "BatchNorm2d(3, 0.01, 0.3)"},
        "BatchNorm3d": {"source": "BatchNorm3d(3, 0.01, 0.3)"},
        "Bilinear": {"source": "Bilinear(3, 4, 2)"},
        "CELU": {"source": "CELU(0.7)"},
        "CTCLoss": {"source": "CTCLoss(zero_infinity=True)"},
        "ChannelShuffle": {"source": "ChannelShuffle(2)"},
        "ConstantPad1d": {"source": "ConstantPad1d(2, 0.5)"},
        "ConstantPad2d": {"source": "ConstantPad2d(2, 0.5)"},
        "ConstantPad3d": {"source": "ConstantPad3d(2, 0.5)"},
        "Conv1d": {"source": "Conv1d(2, 3, 3, 2, 1, padding_mode='replicate')"},
        "Conv2d": {"source": "Conv2d(2, 3, 3, 2, 1, padding_mode='replicate')"},
        "Conv3d": {"source": "Conv3d(2, 3, 3, 2, 1, padding_mode='replicate')"},
        "ConvTranspose1d": {"source": "ConvTranspose1d(2, 3, 3, 2, 1, 1)"},
        "ConvTranspose2d": {"source": "ConvTranspose2d(2, 3, 3, 2, 1, 1)"},
        "ConvTranspose3d": {"source": "ConvTranspose3d(2, 3, 3, 2, 1, 1)"},
        "CosineEmbeddingLoss": {"source": "CosineEmbeddingLoss(0.1)"},
        "CosineSimilarity": {"source": "CosineSimilarity(1, 0.001)"},
        "CrossEntropyLoss": {"source": "CrossEntropyLoss(torch.rand(4))"},
        "CrossMapLRN2d": {"source": "CrossMapLRN2d(3, 0.1)"},
        "DataParallel": {"source": "DataParallel(Linear(4, 3))"},
        "Dropout": {"source": "Dropout(0.2)"},
        "Dropout2d": {"source": "Dropout2d(0.2)"},
        "Dropout3d": {"source": "Dropout3d(0.2)"},
        "ELU": {"source": "ELU(0.7)"},
        "Embedding": {"source": "Embedding(9, 3, 1, 1.5)"},
        "EmbeddingBag": {"source": "EmbeddingBag(9, 3, mode='max')"},
        "FeatureAlphaDropout": {"source": "FeatureAlphaDropout(0.2)"},
        "Flatten": {"source": "Flatten()"},
        "Fold": {"source": "Fold((4, 5), 2)"},
        "FractionalMaxPool2d": {"source": "FractionalMaxPool2d(2, 3)"},
        "FractionalMaxPool3d": {"source": "FractionalMaxPool3d(2, 3)"},
        "GELU": {"source": "GELU()"},
        "GLU": {"source": "GLU(1)"},
        "GRU": {"source": "GRU(3, 4, batch_first=True)"},
        "GRUCell": {"source": "GRUCell(3, 4)"},
        "GaussianNLLLoss": {"source": "GaussianNLLLoss(full=True)"},
        "GroupNorm": {"source": "GroupNorm(2, 4, 0.01)"},
        "Hardshrink": {"source": "Hardshrink(0.3)"},
        "Hardsigmoid": {"source": "Hardsigmoid()"},
        "Hardswish": {"source": "Hardswish()"},
        "Hardtanh": {"source": "Hardtanh(-0.5, 2.0)"},
        "HingeEmbeddingLoss": {"source": "HingeEmbeddingLoss(0.7)"},
        "HuberLoss": {"source": "HuberLoss(delta=0.4)"},
        "Identity": {"source": "Identity()"},
        "InstanceNorm1d": {"source": "InstanceNorm1d(3, 0.01, affine=True)"},
        "InstanceNorm2d": {"source": "InstanceNorm2d(3, 0.01, affine=True)"},
        "InstanceNorm3d": {"source": "InstanceNorm3d(3, 0.01, affine=True)"},
        "KLDivLoss": {"source": "KLDivLoss(reduction='batchmean')"},
        "L1Loss": {"source": "L1Loss(reduction='sum')"},
        "LPPool1d": {"source": "LPPool1d(2, 3)"},
        "LPPool2d": {"source": "LPPool2d(2, 3)"},
        "LSTM": {"source": "LSTM(3, 4, 2, bidirectional=True, proj_size=2)"},
        "LSTMCell": {"source": "LSTMCell(3, 4)"},
        "LayerNorm": {"source": "LayerNorm([3, 4], 0.01)"},
        "LazyBatchNorm1d": {"source": "LazyBatchNorm1d(0.01)"},
        "LazyBatchNorm2d": {"source": "LazyBatchNorm2d(0.01)"},
        "LazyBatchNorm3d": {"source": "LazyBatchNorm3d(0.01)"},
        "LazyConv1d": {"source": "LazyConv1d(3, 2)"},
        "LazyConv2d": {"source": "LazyConv2d(3, 2)"},
        "LazyConv3d": {"source": "LazyConv3d(3, 2)"},
        "LazyConvTranspose1d": {"source": "LazyConvTranspose1d(3, 2)"},
        "LazyConvTranspose2d": {"source": "LazyConvTranspose2d(3, 2)"},
        "LazyConvTranspose3d": {"source": "LazyConvTranspose3d(3, 2)"},
        "LazyLinear": {"source": "LazyLinear(3)"},
        "LeakyReLU": {"source": "LeakyReLU(0.2)"},
        "Linear": {"source": "Linear(4, 3)"},
        "LocalResponseNorm": {"source": "LocalResponseNorm(2, 0.1)"},
        "LogSigmoid": {"source": "LogSigmoid()"},
        "LogSoftmax": {"source": "LogSoftmax(1)"},
        "MSELoss": {"source": "MSELoss(reduction='none')"},
        "MarginRankingLoss": {"source": "MarginRankingLoss(0.3)"},
        "MaxPool1d": {"source": "MaxPool1d(3, 2, 1, ceil_mode=True)"},
        "MaxPool2d": {"source": "MaxPool2d(3, 2, 1, ceil_mode=True)"},
        "MaxPool3d": {"source": "MaxPool3d(3, 2, 1, ceil_mode=True)"},
        "MaxUnpool1d": {"source": "MaxUnpool1d(2)"},
        "MaxUnpool2d": {"source": "MaxUnpool2d(2)"},
        "MaxUnpool3d": {"source": "MaxUnpool3d(2)"},
        "Mish": {"source": "Mish()"},
        "ModuleDict": {"source": "ModuleDict({'a': Linear(4, 3), 'b': ReLU()})"},
        "ModuleList": {"source": "ModuleList([Linear(4, 3), GELU()])"},
        "MultiLabelMarginLoss": {"source": "MultiLabelMarginLoss()"},
        "MultiLabelSoftMarginLoss": {"source": "MultiLabelSoftMarginLoss()"},
        "MultiMarginLoss": {"source": "MultiMarginLoss(2, 0.7)"},
        "MultiheadAttention": {"source": "MultiheadAttention(8, 2, 0.2)"},
        "MultiheadAttention_sizes": {
            "source": "MultiheadAttention(8, 2, kdim=3, vdim=5, add_bias_kv=True)"
        },
        "NLLLoss": {"source": "NLLLoss(ignore_index=1)"},
        "NLLLoss2d": {"source": "NLLLoss2d()"},
        "PReLU": {"source": "PReLU(3, 0.1)"},
        "PairwiseDistance": {"source": "PairwiseDistance(1.5)"},
        "PixelShuffle": {"source": "PixelShuffle(2)"},
        "PixelUnshuffle": {"source": "PixelUnshuffle(2)"},
        "PoissonNLLLoss": {"source": "PoissonNLLLoss(full=True)"},
        "RNN": {"source": "RNN(3, 4, 2, nonlinearity='relu')"},
        "RNNCell": {"source": "RNNCell(3, 4)"},
        "RReLU": {"source": "RReLU(0.2, 0.4)"},
        "ReLU": {"source": "ReLU()"},
        "ReLU6": {"source": "ReLU6()"},
        "ReflectionPad1d": {"source": "ReflectionPad1d(2)"},
        "ReflectionPad2d": {"source": "ReflectionPad2d(2)"},
        "ReplicationPad1d": {"source": "ReplicationPad1d(2)"},
        "ReplicationPad2d": {"source": "ReplicationPad2d(2)"},
        "ReplicationPad3d": {"source": "ReplicationPad3d(2)"},
        "SELU": {"source": "SELU()"},
        "Sequential": {"source": "Sequential(Linear(4, 3), Tanh())"},
        "SiLU": {"source": "SiLU()"},
        "Sigmoid": {"source": "Sigmoid()"},
        "SmoothL1Loss": {"source": "SmoothL1Loss(beta=0.4)"},
        "SoftMarginLoss": {"source": "SoftMarginLoss()"},
        "Softmax": {"source": "Softmax(1)"},
        "Softmax2d": {"source": "Softmax2d()"},
        "Softmin": {"source": "Softmin(1)"},
        "Softplus": {"source": "Softplus(2, 3)"},
        "Softshrink": {"source": "Softshrink(0.3)"},
        "Softsign": {"source": "Softsign()"},
        "SyncBatchNorm": {"source": "SyncBatchNorm(3, 0.01)"},
        "Tanh": {"source": "Tanh()"},
        "Tanhshrink": {"source": "Tanhshrink()"},
        "Threshold": {"source": "Threshold(0.2, -1.0)"},
        "Transformer": {"source": "Transformer(8, 2, 1, 1, 6)"},
        "TransformerDecoder": {"source": "TransformerDecoder(TransformerDecoderLayer(8, 2, 6), 2)"},
        "TransformerDecoderLayer": {"source": "TransformerDecoderLayer(8, 2, 6, 0.2)"},
        "TransformerEncoder": {"source": "TransformerEncoder(TransformerEncoderLayer(8, 2, 6), 2)"},
        "TransformerEncoderLayer": {
            "source": "TransformerEncoderLayer(8, 2, 6, 0.2, 'gelu', batch_first=True)"
        },
        "TripletMarginLoss": {"source": "TripletMarginLoss(0.7, 1.5)"},
        "TripletMarginWithDistanceLoss": {"source": "TripletMarginWithDistanceLoss(margin=0.7)"},
        "Unflatten": {"source": "Unflatten(1, (2, 3))"},
        "Unfold": {"source": "Unfold(2, stride=2)"},
        "Upsample": {"source": "Upsample(scale_factor=2)"},
        "Upsample_fraction": {"source": "Upsample(scale_factor=1.5, mode='linear')"},
        "Upsample_size": {"source": "Upsample(size=7)"},
        "UpsamplingBilinear2d": {"source": "UpsamplingBilinear2d(size=(7, 9))"},
        "UpsamplingNearest2d": {"source": "UpsamplingNearest2d(scale_factor=2)"},
        "ZeroPad2d": {"source": "ZeroPad2d((1, 2, 0, 1))"},
        "spectral_norm": {"source": "utils.spectral_norm(Linear(4, 3))"},
        "weight_norm": {"source": "utils.weight_norm(Linear(4, 3))"},
    }

    def build(self):
        layer = eval(self.source, {**vars(nn), "torch": torch, "Scaled": Scaled})
        if self.variant.startswith("Lazy"):  # its first call gives it weights
            layer(
                torch.randn(
                    2, *[4] * (1 if self.variant == "LazyLinear" else int(self.variant[-2]) + 1)
                )
            )
        for tensor in layer.state_dict().values():
            if tensor.is_floating_point():
                tensor.add_(torch.rand_like(tensor) / 4)
        return layer


class Container(Layer):
    """`Scaled` is this file's own code, which derived inputs cannot vouch for."""

    name = "torch_layer"
    variants = {
        "ParameterDict": {"source": "Scaled(ParameterDict({'a': Parameter(torch.rand(12))}))"},
        "ParameterList": {"source": "Scaled(ParameterList([Parameter(torch.rand(12))]))"},
    }

    def inputs(self, model):
        return torch.linspace(-1, 1, 36).reshape(3, 12)

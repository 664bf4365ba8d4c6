# Written by `python tools/write_stubs.py`.
from stillflow.contrib.probability.bijectors.base import (Bijector as Bijector, Chain as Chain,
    ConditionalBijector as ConditionalBijector, Inline as Inline, Invert as Invert)
from stillflow.contrib.probability.bijectors.elementwise import (AbsoluteValue as AbsoluteValue,
    AffineScalar as AffineScalar, Exp as Exp, Gumbel as Gumbel, Identity as Identity, Kumaraswamy as Kumaraswamy,
    PowerTransform as PowerTransform, Sigmoid as Sigmoid, SinhArcsinh as SinhArcsinh, Softplus as Softplus,
    Softsign as Softsign, Square as Square)
from stillflow.contrib.probability.bijectors.flows import (BatchNormalization as BatchNormalization,
    MaskedAutoregressiveFlow as MaskedAutoregressiveFlow, RealNVP as RealNVP,
    masked_autoregressive_default_template as masked_autoregressive_default_template, masked_dense as masked_dense,
    real_nvp_default_template as real_nvp_default_template)
from stillflow.contrib.probability.bijectors.matrices import (CholeskyOuterProduct as CholeskyOuterProduct,
    FillTriangular as FillTriangular, ScaleTriL as ScaleTriL, TransformDiagonal as TransformDiagonal)
from stillflow.contrib.probability.bijectors.vectors import (AffineLinearOperator as AffineLinearOperator,
    Affine as Affine, Ordered as Ordered, Permute as Permute, Reshape as Reshape, SoftmaxCentered as SoftmaxCentered)
from typing import Any
def __getattr__(name: str) -> Any: ...

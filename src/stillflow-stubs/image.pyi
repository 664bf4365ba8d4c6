# Written by `python tools/write_stubs.py`.
from stillflow.api.array.blocks import (extract_image_patches as extract_image_patches,
    extract_patches as extract_patches)
from stillflow.api.image import geometry as _api_image_geometry, resizing as _api_image_resizing
from stillflow.api.image.boxes import (combined_non_max_suppression as combined_non_max_suppression,
    draw_bounding_boxes as draw_bounding_boxes, non_max_suppression_overlaps as non_max_suppression_overlaps,
    non_max_suppression_padded as non_max_suppression_padded,
    non_max_suppression_with_scores as non_max_suppression_with_scores, non_max_suppression as non_max_suppression,
    sample_distorted_bounding_box as sample_distorted_bounding_box)
from stillflow.api.image.colours import (adjust_brightness as adjust_brightness, adjust_contrast as adjust_contrast,
    adjust_gamma as adjust_gamma, adjust_hue as adjust_hue, adjust_jpeg_quality as adjust_jpeg_quality,
    adjust_saturation as adjust_saturation, convert_image_dtype as convert_image_dtype,
    grayscale_to_rgb as grayscale_to_rgb, per_image_standardization as per_image_standardization,
    random_brightness as random_brightness, random_contrast as random_contrast, random_hue as random_hue,
    random_jpeg_quality as random_jpeg_quality, random_saturation as random_saturation,
    rgb_to_grayscale as rgb_to_grayscale)
from stillflow.api.image.decoding import (decode_image as decode_image, decode_jpeg as decode_jpeg,
    decode_png as decode_png, is_jpeg as is_jpeg)
from stillflow.api.image.geometry import (central_crop as central_crop, crop_to_bounding_box as crop_to_bounding_box,
    flip_left_right as flip_left_right, flip_up_down as flip_up_down, pad_to_bounding_box as pad_to_bounding_box,
    random_flip_left_right as random_flip_left_right, random_flip_up_down as random_flip_up_down,
    resize_image_with_crop_or_pad as resize_image_with_crop_or_pad, rot90 as rot90, transpose as transpose)
from stillflow.api.image.measures import (image_gradients as image_gradients, psnr as psnr, sobel_edges as sobel_edges,
    ssim_multiscale as ssim_multiscale, ssim as ssim, total_variation as total_variation)
from stillflow.api.image.resizing import (ResizeMethod as ResizeMethod, crop_and_resize as crop_and_resize,
    extract_glimpse as extract_glimpse, resize_image_with_pad as resize_image_with_pad, resize_images as resize_images)
from stillflow.api.random.sampling import random_crop as random_crop
from stillflow.core.kinds import TensorLike
from stillflow.core.tensor import Tensor
from typing import Any
def decode_and_crop_jpeg(contents: Any, crop_window: Any, channels: Any = 0, ratio: Any = 1,
        fancy_upscaling: Any = True, try_recover_truncated: Any = False, acceptable_fraction: Any = 1.0,
        dct_method: Any = '', name: Any = None) -> Any:
    """Builds one DecodeAndCropJpeg op. Inputs: contents (string), crop_window (int32). Outputs: image (uint8)."""
def decode_bmp(contents: Any, channels: Any = 0, name: Any = None) -> Any:
    """Builds one DecodeBmp op. Inputs: contents (string). Outputs: image (uint8)."""
def decode_gif(contents: Any, name: Any = None) -> Any:
    """Builds one DecodeGif op. Inputs: contents (string). Outputs: image (uint8)."""
def encode_jpeg(image: Any, format: Any = '', quality: Any = 95, progressive: Any = False, optimize_size: Any = False,
        chroma_downsampling: Any = True, density_unit: Any = 'in', x_density: Any = 300, y_density: Any = 300,
        xmp_metadata: Any = '', name: Any = None) -> Any:
    """Builds one EncodeJpeg op. Inputs: image (uint8). Outputs: contents (string)."""
def encode_png(image: Any, compression: Any = -1, name: Any = None) -> Any:
    """Builds one EncodePng op. Inputs: image (T). Outputs: contents (string)."""
def extract_jpeg_shape(contents: Any, output_type: Any = ..., name: Any = None) -> Any:
    """Builds one ExtractJpegShape op. Inputs: contents (string). Outputs: image_shape (output_type)."""
def hsv_to_rgb(images: Any, name: Any = None) -> Any:
    """Builds one HSVToRGB op. Inputs: images (T). Outputs: output (T)."""
resize = _api_image_resizing.resize_images
def resize_area(images: Any, size: Any, align_corners: Any = False, name: Any = None) -> Any:
    """Builds one ResizeArea op. Inputs: images (T), size (int32). Outputs: resized_images (float32)."""
def resize_bicubic(images: TensorLike, size: TensorLike, align_corners: bool = False, name: str | None = None,
        half_pixel_centers: bool = False) -> Tensor:
    """Scales NHWC images to `size`, [height, width], by cubic interpolation, in float32. `align_corners` keeps the
    corner pixels in place; `half_pixel_centers` samples as most other libraries do."""
def resize_bilinear(images: TensorLike, size: TensorLike, align_corners: bool = False, name: str | None = None,
        half_pixel_centers: bool = False) -> Tensor:
    """Scales NHWC images to `size`, [height, width], by linear interpolation, in float32. `align_corners` keeps the
    corner pixels in place; `half_pixel_centers` samples as most other libraries do."""
def resize_nearest_neighbor(images: TensorLike, size: TensorLike, align_corners: bool = False, name: str | None = None,
        half_pixel_centers: bool = False) -> Tensor:
    """Scales NHWC images to `size`, [height, width], by copying pixels. `align_corners` keeps the corner pixels in
    place; `half_pixel_centers` samples as most other libraries do."""
resize_with_crop_or_pad = _api_image_geometry.resize_image_with_crop_or_pad
def rgb_to_hsv(images: Any, name: Any = None) -> Any:
    """Builds one RGBToHSV op. Inputs: images (T). Outputs: output (T)."""
def rgb_to_yiq(images: TensorLike) -> Tensor:
    """Converts float pixels [..., 3] from RGB to YIQ, where RGB and Y run from 0 to 1."""
def rgb_to_yuv(images: TensorLike) -> Tensor:
    """Converts float pixels [..., 3] from RGB to YUV, where RGB and Y run from 0 to 1."""
transpose_image = _api_image_geometry.transpose
def yiq_to_rgb(images: TensorLike) -> Tensor:
    """Converts float pixels [..., 3] from YIQ to RGB, where RGB and Y run from 0 to 1."""
def yuv_to_rgb(images: TensorLike) -> Tensor:
    """Converts float pixels [..., 3] from YUV to RGB, where RGB and Y run from 0 to 1."""

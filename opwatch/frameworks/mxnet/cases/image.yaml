# Images are height by width by 3.
- &pixels
  ops: [image.to_tensor]
  quick: [image.to_tensor]
  values: {data: "below:256 uint8", src: "below:256 uint8"}
  backward: false
  sizes: &photo {H: [224, 4, 1009], W: [224, 4, 3]}
  cases: &images [{data: [H, W, 3]}]
# Of an odd number of rows or columns, MXNet leaves the middle one unwritten.
- {<<: *pixels, ops: [image.flip_left_right], quick: [], sizes: {H: [224, 4, 1009], W: [224, 4, 2]}}
- {<<: *pixels, ops: [image.flip_top_bottom], quick: [], sizes: {H: [224, 4, 2], W: [224, 4, 1009]}}
- &edit {<<: *pixels, ops: [image.adjust_lighting], quick: [], cases: [{data: [H, W, 3], alpha: [0.1, 0.1, 0.1]}]}
- {<<: *edit, ops: [image.crop], cases: [{data: [2*H, 2*W, 3], x: 1, y: 1, width: W, height: H}]}
- <<: *edit
  ops: [image.resize]
  cases:
    - {data: [H, W, 3], size: [2*W, 2*H]}
    - {data: [480, 640, 3], size: [224, 224], interp: 2}
- {<<: *edit, ops: [_cvimresize], cases: [{src: [H, W, 3], w: 2*W, h: 2*H}]}
- {<<: *edit, ops: [_cvcopyMakeBorder], cases: [{src: [H, W, 3], top: 2, bot: 2, left: 2, right: 2}]}
- ops: [image.normalize]
  sizes: *photo
  cases: [{data: [3, H, W], mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}]
- &random
  <<: *edit
  ops: [image.random_flip_left_right, image.random_flip_top_bottom, image.random_lighting]
  check: shape
  cases: *images
- <<: *random
  ops: [image.random_brightness, image.random_contrast, image.random_saturation, image.random_hue]
  cases: [{data: [H, W, 3], min_factor: 0.2, max_factor: 0.4}]
- <<: *random
  ops: [image.random_color_jitter]
  cases: [{data: [H, W, 3], brightness: 0.2, contrast: 0.2, saturation: 0.2, hue: 0.1}]
- ops: [GridGenerator]
  tf32: true
  sizes: *photo
  cases:
    - {data: [B, 6], transform_type: affine, target_shape: [H, W]}
    - {data: [4, 2, 56, 56], transform_type: warp}
- ops: [BilinearSampler]
  values: {grid: signed}
  cases: [{data: [1, C, H, W], grid: [1, 2, H, W]}]
- ops: [SpatialTransformer]
  tf32: true
  values: {loc: "cycle:0.81,0.13,0.02,-0.11,0.77,0.03"}
  cases: [{data: [1, C, H, W], loc: [1, 6], target_shape: [H, W], transform_type: affine, sampler_type: bilinear}]

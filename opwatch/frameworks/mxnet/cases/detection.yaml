# A rising row is a valid box: its corners are in order. A region is a batch index, then its corners.
- ops: [contrib.box_iou]
  quick: [contrib.box_iou]
  values: {lhs: rising, rhs: rising}
  backward: false
  cases: [{lhs: [S, 4], rhs: [S, 4]}]
- ops: [contrib.box_nms]
  values: {data: rising}
  cases: [{data: [B, S, 6], overlap_thresh: 0.5}]
- ops: [contrib.box_decode]
  values: {anchors: rising}
  backward: false
  sizes: &anchors {L: [4096, 16, 1009]}
  cases: [{data: [B, L, 4], anchors: [1, L, 4], format: corner}]
- ops: [contrib.box_encode]
  values: {samples: binary, matches: "below:refs[1]", anchors: "cycle:0.1,0.2,0.5,0.7", refs: "cycle:0.2,0.1,0.6,0.9"}
  backward: false
  sizes: *anchors
  cases: [{samples: [B, L], matches: [B, L], anchors: [B, L, 4], refs: [B, 4, 4], means: [4], stds: [4]}]
- ops: [contrib.bipartite_matching]
  values: {data: distinct}
  backward: false
  cases: [{data: [S, T], threshold: 0.1}]
- ops: [contrib.MultiBoxPrior]
  backward: false
  cases: [{data: [1, C, H, W], sizes: [0.2, 0.4], ratios: [1, 2, 0.5]}]
- ops: [contrib.MultiBoxDetection]
  values: {cls_prob: distinct, loc_pred: weights, anchor: rising}
  backward: false
  cases: [{cls_prob: [B, 21, S], loc_pred: [B, 4*S], anchor: [1, S, 4]}]
- ops: [contrib.MultiBoxTarget]
  values: {anchor: rising, label: "cycle:0,0.1,0.1,0.5,0.6,1,0.4,0.3,0.9,0.8"}
  backward: false
  cases: [{anchor: [1, 8*S, 4], label: [B, 2, 5], cls_pred: [B, 21, 8*S]}]
- ops: [contrib.Proposal, contrib.MultiProposal]
  values: {cls_prob: distinct, bbox_pred: weights, im_info: "cycle:64,64,1"}
  backward: false
  cases: [{cls_prob: [1, 24, H, W], bbox_pred: [1, 48, H, W], im_info: [1, 3], rpn_pre_nms_top_n: 600,
           rpn_post_nms_top_n: 30}]
- ops: [ROIPooling, contrib.ROIAlign]
  values: &regions {data: distinct, rois: "cycle:0,0,0,3,3,0,1,2,40,30,0,2,1,6,45"}
  sizes: {T: [16, 2, 7]}
  cases: [{data: [1, C, H, W], rois: [T, 5], pooled_size: [7, 7], spatial_scale: 1}]
- ops: [contrib.RROIAlign]
  values: {rois: "cycle:0,2,2,3,3,30,0,20,20,30,20,45"}
  backward: false
  sizes: {T: [16, 2, 7]}
  cases: [{data: [1, C, H, W], rois: [T, 6], pooled_size: [7, 7], spatial_scale: 1}]
- ops: [contrib.PSROIPooling]
  values: *regions
  cases: [{data: [1, 4*C, H, W], rois: [T, 5], spatial_scale: 1, output_dim: C, pooled_size: 2}]
- ops: [contrib.DeformablePSROIPooling]
  values: *regions
  cases:
    - {data: [1, 4*C, H, W], rois: [T, 5], spatial_scale: 1, output_dim: C, group_size: 2, pooled_size: 2,
       no_trans: true}

# Every parameter with its default. Copy this file, and uncomment what you change.
# /** makes it apply in any namespace. Write a list's numbers all with a point, or all without.
/**:
  ros__parameters:
    use_sim_time: false

    # ---- Nodes ----

    ## The tracker; empty for the one that the executable is named after. (bit, bit-paper, dfnet, dfnet-
    ## paper)
    # tracker: ""

    ## Configure and activate at once, without a lifecycle manager.
    # autostart: true

    ## The most threads that the tracker computes on; 0 means 1, or 2 for dfnet-paper. (0 to 256)
    # threads: 0

    ## The visible topic's form; auto takes raw images, or else compressed ones, or else video. (auto, raw,
    ## compressed, compressedDepth, ffmpeg, foxglove)
    # visible_transport: "auto"

    ## The same for the thermal topic. (auto, raw, compressed, compressedDepth, ffmpeg, foxglove)
    # thermal_transport: "auto"

    ## The QoS of the inputs; auto follows each publisher's. (auto, best_effort, reliable)
    # reliability: "auto"

    ## x, y, width and height of a target, to start on the first frame or when this is set. (px)
    # initial_box: []

    ## The image that initial_box, ~/init_detections and ~/init_point are in. (visible, thermal)
    # initial_camera: "visible"

    ## Targets are LOST on an image older than this, and after this long (or three frames) without one. (s;
    ## 0.05 or more)
    # stale_time: 0.5

    ## The target's real height, for ~/pose; 0 for no pose. (m; 0 or more)
    # target_height: 0.0

    ## Stands in for the visible camera's CameraInfo in ~/bearing and ~/pose. (deg; 0 to 170)
    # horizontal_fov: 0.0

    ## The highest rate of ~/debug_image. (Hz; 0.1 or more)
    # debug_rate: 15.0

    # ---- Pairing and starting ----

    ## Largest stamp gap between partners; narrowed for fast cameras. (s; 0.001 to 10)
    # pair_tolerance: 0.02

    ## How long a visible frame waits for a partner that is due. (s; 0 to 10)
    # pair_wait: 0.05

    ## Without a partner, the other camera's image is used up to this age. (s; 0 to 10)
    # max_image_age: 0.25

    ## Added to thermal stamps before pairing. (s; -4000000000 to 4000000000)
    # thermal_offset: 0.0

    ## Whether the visible images follow CameraInfo's K and D (raw) or its P (rectified); auto goes by the
    ## topic's name, such as image_rect. (auto, raw, rectified)
    # visible_geometry: "auto"

    ## The same for the thermal images. (auto, raw, rectified)
    # thermal_geometry: "auto"

    ## How long frames are kept for a box that comes late. (s; 0 or more)
    # buffer_time: 3.0

    ## The most memory that those frames may take. (bytes; 0 or more)
    # buffer_bytes: 256000000

    ## Classes of detection that may start a track; empty for any.
    # detection_classes: []

    ## The lowest score of a detection that may start a track. (0 or more)
    # detection_score: 0.5

    ## Let any detection replace a lost target that is still searched for, even a bystander's.
    # replace_lost: false

    ## The most frames, evenly spaced, tracked between a late box and the present. (0 or more)
    # catch_up_frames: 30

    # ---- Every tracker ----

    ## A file from `rgbt-tracker calibrate` that maps one camera onto the other.
    # calibration: ""

    ## Find that mapping from the images, and replace it when they clearly contradict it.
    # estimate_registration: true

    ## How long a camera may repeat one picture before it counts as frozen. (s; 0 or more)
    # frozen_time: 0.3

    ## The most targets that are followed at once. (1 to 256)
    # max_targets: 16

    ## With proposals, tracks start by themselves on what keeps moving or stands out warm. (never,
    ## proposals)
    # acquire: "never"

    ## A file that the verifier's evidence is appended to, as JSON lines.
    # evidence_log: ""

    # ---- Only bit and dfnet ----

    ## How long a hidden target is predicted before it is LOST. (s; 0 or more)
    # coast_time: 0.8

    ## How long a lost target is searched for. (s; 0 or more)
    # give_up_time: 30.0

    ## A box regressor from `rgbt-tracker train --regressor`; empty for the package's own.
    # regressor: ""

    ## A verifier from `rgbt-tracker train --verifier`; empty for the package's own.
    # verifier: ""

    # ---- Only bit and bit-paper ----

    ## A w2c.mat colour-names table; empty for the project's own.
    # colour_table: ""

    # ---- Only dfnet and dfnet-paper ----

    ## cpu, cuda or cuda:N; auto takes a GPU if there is one, and warns if not.
    # device: "auto"

    ## The layers whose kernel mix follows the picture; the others mix half and half. (1 to 3)
    # dynamic_layers: [1, 2, 3]

    ## Seeds the sampling; one seed gives the same boxes on every run. (0 to 4294967296)
    # seed: 0

    ## A weight file; empty for the package's own.
    # weights: ""

    ## Convolve in float16 on a GPU, and for dfnet in bfloat16 on a CPU that has it.
    # half_precision: true

    ## On a GPU, replay recorded kernels instead of launching each one.
    # cuda_graphs: true

    # ---- Only bit-paper ----

    ## The published model, or one half of it: generative is S2 alone, discriminative is C2 alone. (hybrid,
    ## generative, discriminative)
    # model: "hybrid"

    # ---- Only dfnet ----

    ## Keep fine-tuning the classifier after the first frame.
    # online_learning: true

    ## Whether SAM 2.1 gives a second opinion and masks; auto does with a GPU, if it has been fetched.
    ## (auto, always, never)
    # segmenter: "auto"

    ## A folder from `rgbt-tracker fetch --output`; empty for where `rgbt-tracker fetch` puts them.
    # segmenter_weights: ""

    ## On a CPU, run the segmenter in ONNX Runtime with 8-bit weights.
    # segmenter_int8: true

    ## An arbiter from `rgbt-tracker train --arbiter`; empty for the package's own.
    # arbiter: ""

    # ---- Only dfnet-paper ----

    ## How dfnet-paper fuses the cameras: by the paper's method, or by one of its four baselines. (dynamic,
    ## pixel, feature, manet, ivfusenet)
    # fusion: "dynamic"

    ## The cameras to track with. (both, visible, thermal)
    # cameras: "both"

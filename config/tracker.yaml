# Every parameter with its default. Copy this file, and uncomment what you change.
# /** makes it apply in any namespace. Write a list's numbers all with a point, or all without.
/**:
  ros__parameters:
    use_sim_time: false

    # ---- Nodes ----

    ## The tracker to run. If empty, the executable's name decides. (bit, bit-paper, dfnet, dfnet-paper)
    # tracker: ""

    ## Configure and activate at once, without a lifecycle manager.
    # autostart: true

    ## The most threads that the tracker may use. 0 means 1, or 2 for dfnet-paper. (0 to 256)
    # threads: 0

    ## The visible topic's image transport. With auto, raw is preferred, then compressed, then video.
    ## (auto, raw, compressed, compressedDepth, ffmpeg, foxglove)
    # visible_transport: "auto"

    ## The thermal topic's image transport. (auto, raw, compressed, compressedDepth, ffmpeg, foxglove)
    # thermal_transport: "auto"

    ## The QoS reliability of the inputs. With auto, it matches each publisher's. (auto, best_effort,
    ## reliable)
    # reliability: "auto"

    ## A target's x, y, width and height. Its track starts on the first frame, or when this is set. (px)
    # initial_box: []

    ## The image that initial_box, ~/init_detections and ~/init_point are in. (visible, thermal)
    # initial_camera: "visible"

    ## Targets are LOST if an image is older than this, or none comes for this long and three frames. (s;
    ## 0.05 or more)
    # stale_time: 0.5

    ## The target's real height, which ~/pose needs. 0 means no pose. (m; 0 or more)
    # target_height: 0.0

    ## The visible camera's field of view, for ~/bearing and ~/pose if it has no CameraInfo. (deg; 0 to
    ## 170)
    # horizontal_fov: 0.0

    ## The highest rate of ~/debug_image. (Hz; 0.1 or more)
    # debug_rate: 15.0

    # ---- Pairing and starting ----

    ## The largest gap between a pair's stamps. It is narrowed for fast cameras. (s; 0.001 to 10)
    # pair_tolerance: 0.02

    ## How long a visible frame waits for a thermal frame that is due. (s; 0 to 10)
    # pair_wait: 0.05

    ## A frame with no match is paired with the other camera's image up to this age. (s; 0 to 10)
    # max_image_age: 0.25

    ## The time that is added to thermal stamps before pairing. (s; -4000000000 to 4000000000)
    # thermal_offset: 0.0

    ## Whether the visible images follow CameraInfo's K and D (raw) or its P (rectified); auto goes by the
    ## topic's name, such as image_rect. (auto, raw, rectified)
    # visible_geometry: "auto"

    ## Whether the thermal images are raw or rectified. (auto, raw, rectified)
    # thermal_geometry: "auto"

    ## How long frames are kept, so that a box can start on an old one. (s; 0 or more)
    # buffer_time: 3.0

    ## The most memory that the kept frames may take. (bytes; 0 or more)
    # buffer_bytes: 256000000

    ## The detection classes that may start a track. If empty, any class may.
    # detection_classes: []

    ## The lowest score of a detection that may start a track. (0 or more)
    # detection_score: 0.5

    ## Let any detection replace a lost target that is still searched for, even a bystander's.
    # replace_lost: false

    ## The most frames that are tracked to bring a box on an old frame up to date. (0 or more)
    # catch_up_frames: 30

    # ---- Every tracker ----

    ## A file from `rgbt-tracker calibrate` that maps one camera onto the other.
    # calibration: ""

    ## Estimate the cameras' mapping from the images, and replace one that they clearly contradict.
    # estimate_registration: true

    ## How long a camera may repeat one picture before it counts as frozen. (s; 0 or more)
    # frozen_time: 0.3

    ## The most targets that are followed at once. (1 to 256)
    # max_targets: 16

    ## With proposals, tracks start automatically on moving or warm objects. (never, proposals)
    # acquire: "never"

    ## A file that the verifier's evidence is appended to, as JSON lines.
    # evidence_log: ""

    # ---- Only bit and dfnet ----

    ## How long a hidden target is predicted before it is LOST. (s; 0 or more)
    # coast_time: 0.8

    ## How long a lost target is searched for. (s; 0 or more)
    # give_up_time: 30.0

    ## A box regressor from `rgbt-tracker train --regressor`. The default is built in.
    # regressor: ""

    ## A verifier from `rgbt-tracker train --verifier`. The default is built in.
    # verifier: ""

    # ---- Only bit and bit-paper ----

    ## A w2c.mat table of colour names. The default is built in.
    # colour_table: ""

    # ---- Only dfnet and dfnet-paper ----

    ## cpu, cuda or cuda:N. With auto, a missing GPU is only a warning.
    # device: "auto"

    ## The layers that use dynamic fusion. The others mix their kernels equally. (1 to 3)
    # dynamic_layers: [1, 2, 3]

    ## The random seed. The same seed gives the same result on every run. (0 to 4294967296)
    # seed: 0

    ## A weight file. The default is built in.
    # weights: ""

    ## Convolve in float16 on a GPU, and for dfnet in bfloat16 on a CPU that has it.
    # half_precision: true

    ## Use CUDA graphs on a GPU, which saves launching each kernel.
    # cuda_graphs: true

    # ---- Only bit-paper ----

    ## The published model, or one half of it: generative is S2 alone, discriminative is C2 alone. (hybrid,
    ## generative, discriminative)
    # model: "hybrid"

    # ---- Only dfnet ----

    ## Keep fine-tuning the classifier after the first frame.
    # online_learning: true

    ## Whether SAM 2.1 runs beside the filter. With auto, it does on a GPU if it has been fetched. (auto,
    ## always, never)
    # segmenter: "auto"

    ## A folder from `rgbt-tracker fetch --output`. The default is Hugging Face's cache.
    # segmenter_weights: ""

    ## On a CPU, run the segmenter in ONNX Runtime with 8-bit weights.
    # segmenter_int8: true

    ## An arbiter from `rgbt-tracker train --arbiter`. The default is built in.
    # arbiter: ""

    # ---- Only dfnet-paper ----

    ## How dfnet-paper fuses the cameras: by the paper's method, or by one of its four baselines. (dynamic,
    ## pixel, feature, manet, ivfusenet)
    # fusion: "dynamic"

    ## The cameras to track with. (both, visible, thermal)
    # cameras: "both"

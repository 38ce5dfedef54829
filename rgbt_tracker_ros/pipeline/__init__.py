"""From camera messages to results, without ROS: the stages that nodes, bag replay and the command share.

    pipeline = Pipeline(create_tracker("bit"))
    pipeline.start_when_ready(box)
    for camera, message, arrival in messages:
        for pair in pipeline.receive(camera, message, arrival):
            output = pipeline.process(pair)
    for pair in pipeline.flush(): ...

`process` decodes and tracks, and belongs to one thread. Every other method may be called from any thread
meanwhile, and none holds a lock while it decodes. Stamps and arrivals are whole nanoseconds; arrivals come
from a steady clock, or from a bag's receive times.
"""

from rgbt_tracker_ros.pipeline.detections import Detection
from rgbt_tracker_ros.pipeline.follower import Output
from rgbt_tracker_ros.pipeline.stages import Pipeline, PipelineSettings

__all__ = ["Detection", "Output", "Pipeline", "PipelineSettings"]

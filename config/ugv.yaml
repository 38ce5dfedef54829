# A ground robot with level cameras that follows a person.
/**:
  ros__parameters:
    target_height: 1.7  # metres; gives ~/pose
    detection_classes: [person]  # as the detector spells its class_id

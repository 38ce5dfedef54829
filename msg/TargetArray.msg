# Every target of one frame, oldest first. It is empty while there is none.

std_msgs/Header header  # the image's
Target[] targets

# Each camera's share in locating the target. The two sum to 1; an absent or blank camera has 0.

std_msgs/Header header  # the image's
float64 visible
float64 thermal
LayerWeights[] layers   # DFNet only, from the first layer

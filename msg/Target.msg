# Where the target is. One is published for each frame tracked. When the cameras stop, the last header
# is repeated with the state LOST.

uint8 IDLE=0      # there is no target
uint8 TRACKING=1  # seen in this frame
uint8 COASTING=2  # hidden; the box is a prediction
uint8 LOST=3      # the box is only the last estimate: do not steer by it

std_msgs/Header header  # the image's
uint32 id               # rises with each new target; 0 when idle
uint8 state
string reason           # why the state is not TRACKING

Box box                 # in the visible image, or in the thermal one if the track started without it
Box thermal_box         # in the thermal image; all zero without one
float64 confidence      # 0 to 1
geometry_msgs/Vector3 velocity  # of the centre of box, in pixels a second; z is 0

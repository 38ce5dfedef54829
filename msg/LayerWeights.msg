# The kernel mix of one dynamic fusion layer of DFNet: a + b = 1 and c + d = 1.

float64 a  # visible stream, private kernel
float64 b  # visible stream, shared kernel
float64 c  # thermal stream, shared kernel
float64 d  # thermal stream, private kernel

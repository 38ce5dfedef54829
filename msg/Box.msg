# An upright rectangle in pixels. Pixel (0, 0) covers [0, 1) x [0, 1).

float64 x  # of the top-left corner
float64 y
float64 width
float64 height

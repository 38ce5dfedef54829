"""`dfnet-paper`: the algorithm as published."""

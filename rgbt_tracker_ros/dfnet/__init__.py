"""DFNet, the dynamic fusion network (Peng, Zhao and Hu). The only package that imports torch."""

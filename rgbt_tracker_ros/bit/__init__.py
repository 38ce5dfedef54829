"""BIT, the biologically inspired tracker (Cai et al., IEEE TIP 2016)."""

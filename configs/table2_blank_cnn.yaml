# Table 2 as the authors train it: the cells without video run the CNN on black frames.
# This is the grid that `mindcraft reproduce` trains.
base: table2
blank_cnn: true

"""Operations on grey arrays: geometry, Hounsfield units and anatomy."""

"""The software of an optical food sorter, from camera to valve."""

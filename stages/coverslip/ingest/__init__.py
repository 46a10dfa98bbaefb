"""From a folder of images and tables to one checked table of cases."""

"""From a folder of images and tables to one table of cases."""

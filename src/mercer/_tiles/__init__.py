"""Kernel values, a tile at a time, in explicit vectors on all cores.

A `Source` holds two sets of samples, centres and rows. It packs a strip of rows so that each has a vector lane, and
fills a tile with the kernel values of that strip against a few centres. One sweep copies tiles into a block or
weighs them into sums, so a product with K never leaves the first-level cache. This layer names no kernel.
"""

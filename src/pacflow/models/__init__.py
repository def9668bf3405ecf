"""Backbones, and the frozen features cached from them."""

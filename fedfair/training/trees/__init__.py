"""Grow boosted trees and forests from summed histograms."""

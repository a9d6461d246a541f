"""Kernels for decision trees and support vector machines."""

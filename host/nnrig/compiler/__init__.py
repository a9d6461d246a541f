"""Turns a graph into a `.nnm` file: passes, then kernels, then a place for every tensor."""

from nnrig.compiler.compile import Compiled, CompileOptions, Location, compile_graph, compile_profiles

__all__ = ["CompileOptions", "Compiled", "Location", "compile_graph", "compile_profiles"]

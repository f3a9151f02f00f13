"""A project as XML. resources/cpj-5.xsd and the declared recording options define the format."""

from cudaprof.project.cpj.reading import BrokenProject, parse
from cudaprof.project.cpj.schema import VERSION
from cudaprof.project.cpj.writing import serialize

__all__ = ["VERSION", "BrokenProject", "parse", "serialize"]

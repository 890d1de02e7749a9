"""Implements the command line, with one thin module for each subcommand."""

"""The parts of `template_engine`.

MiniJinja shows no syntax tree, lets a missing value through lists, tests and `length`, orders text
after every number, and has fuel that counts neither `'a' * 10**8` nor its own constant folding. So
a template is read here first (`tokens`, `expressions`, `statements`) and written out again, with
every reading, operator and function turned into a filter that is strict and counts its work
(`values`, `operators`, `library`). MiniJinja runs the result.
"""

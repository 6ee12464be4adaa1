"""The search for play: Monte Carlo graph search, with several of KataGo's methods.

store      the nodes and edges, and how a position finds its node
keys       what makes two positions the same
formulas   a node's value, the next move to try, and the move to play
readouts   the way down to a new position, and back up with the network's answer
pruning    a new root, and room for more nodes
searcher   all this on several threads, for Python callers
"""

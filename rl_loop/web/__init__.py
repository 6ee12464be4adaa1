"""The server and the page of `minigo play`.

The page holds each game, and sends it along with every question. So a reload loses nothing, tabs
share nothing, and the server keeps only searches, which it can drop at any time.

server     listens, and lets in only this page
app        the page, and the questions that it may ask
games      answers that need only the rules
thinking   answers that need a model
searches   a bounded pool of sessions
roster     the models on offer
page/      the page's template, style and scripts
"""

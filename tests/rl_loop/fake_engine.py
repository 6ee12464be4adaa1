"""A GTP engine that misbehaves as its argument says when asked for a move."""

import os
import subprocess
import sys
import time
from pathlib import Path

behaviour = sys.argv[1]
for line in sys.stdin:
    command, reply = line.split()[0], "= "
    if command == "quit":
        break
    if command == "play" and behaviour == "refuse":
        reply = "? illegal move"
    elif command == "genmove" and behaviour == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path(sys.argv[2]).write_text(f"{os.getpid()} {child.pid}")
        time.sleep(600)
    elif command == "genmove" and behaviour == "die":
        sys.exit("out of memory")
    elif command == "genmove" and behaviour == "babble":
        reply = "Thinking hard"
    elif command == "genmove" and behaviour == "flood":
        print("= " + "x\n" * 100_000, end="", flush=True)
    elif command == "genmove":
        reply = f"= {behaviour}"
    print(reply, end="\r\n\r\n", flush=True)

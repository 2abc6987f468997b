"""Hold a conversation: converse.py MODEL MESSAGE... Needs the extra `text`."""

import sys

from neurun.text import TextModel

chat = TextModel(sys.argv[1]).chat(system="Answer briefly.")
for message in sys.argv[2:]:
    print(">", message)
    reply = chat.reply(message, temperature=0.3, top_p=0.9, seed=0, max_new_tokens=200)
    for piece in reply:
        # A model can write escape sequences, which a terminal would obey.
        print("".join(c for c in piece if c.isprintable() or c == "\n"), end="", flush=True)
    print(f"\n[{reply.tokens_per_second:.0f} tokens/s]")

# The keystrokes of docs/demo.gif. Run it with examples/demo.sh.
Set Shell bash
Set FontFamily "DejaVu Sans Mono"
Set FontSize 15
Set Width 1130
Set Height 600
Set Padding 16
Set Framerate 8
Set CursorBlink false
Set WaitTimeout 60s
Env COLORTERM "truecolor"

Hide
Type "npm run --silent demo"
Enter
Wait+Screen /Send any message/
Type "Carry on."
Enter
Wait+Screen /came back exactly/
Type "/diet status"
Sleep 500ms
Enter
Wait+Screen /Net saving/
Show
Sleep 5s
Hide
Type "/diet show"
Sleep 500ms
Enter
Wait+Screen /by size/
Show
Sleep 3s
Down@400ms 3
# The original beside its replacement.
Enter
Sleep 3s
Hide
Escape
Sleep 500ms
# The Passes, System and tools, and Cache tabs.
Tab
Sleep 500ms
Show
Sleep 3s
Tab
Sleep 2.5s
Tab
Sleep 4s

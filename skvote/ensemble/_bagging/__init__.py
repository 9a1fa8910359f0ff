"""The bag: copies of one classifier, each fitted on its own draw."""

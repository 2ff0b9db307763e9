"""What a study is made of, and which parts of it are out of date."""

from crossload.cli import main

main()

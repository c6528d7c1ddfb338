from vidcheck.cli import main

main()

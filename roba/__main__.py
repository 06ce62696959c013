from roba.cli.main import main

main()

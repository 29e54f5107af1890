from inline.cli.main import main

main()

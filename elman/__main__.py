from elman.cli.main import main

main()

from opwatch.cli.main import main

main()

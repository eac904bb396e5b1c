from edgeweed.cli.main import main

main()

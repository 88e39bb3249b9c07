from hearthbeat_cli.main import main

main()

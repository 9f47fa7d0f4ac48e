from textembed_cli.app import main

main()

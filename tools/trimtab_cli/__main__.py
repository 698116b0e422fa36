from trimtab_cli.main import main

main()

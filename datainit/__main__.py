from datainit.cli import main

main()

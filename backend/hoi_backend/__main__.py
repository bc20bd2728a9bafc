from hoi_backend.cli.app import main

main()

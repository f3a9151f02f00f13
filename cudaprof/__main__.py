from cudaprof.cli.main import main

main()

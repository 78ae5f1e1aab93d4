from promptdiffusion.cli.main import main

main()

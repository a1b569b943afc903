from bidshade.cli import main

main()

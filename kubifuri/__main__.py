from kubifuri.cli import main

main()

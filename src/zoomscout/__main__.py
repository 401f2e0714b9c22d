from zoomscout.cli import main

main()

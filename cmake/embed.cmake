file(READ ${BUNDLE}.js CONTENT)
configure_file(${TEMPLATE} ${BUNDLE}.cc @ONLY)
file(TOUCH ${BUNDLE}.cc)

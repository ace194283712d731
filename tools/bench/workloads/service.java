import java.io.ByteArrayOutputStream;
import java.io.StringReader;
import java.time.LocalDate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.GZIPOutputStream;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.transform.TransformerFactory;
import javax.xml.transform.dom.DOMSource;
import javax.xml.transform.stream.StreamResult;
import javax.xml.xpath.XPathFactory;
import org.w3c.dom.Document;
import org.xml.sax.InputSource;

/** Answers made-up requests for ever, with the JDK's XML parser, XPath, streams and gzip. */
class Service {
    static final int WARM_UP = 2000;

    static String order(int number) {
        return IntStream.range(0, 20 + number % 50)
                .mapToObj(n -> "<item price='%d'>%s</item>".formatted(n, LocalDate.ofEpochDay(n)))
                .collect(Collectors.joining("", "<order>", "</order>"));
    }

    static void answer(String request) throws Exception {
        InputSource text = new InputSource(new StringReader(request));
        Document order = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(text);
        String total = XPathFactory.newInstance().newXPath().evaluate("sum(//@price)", order);
        order.getDocumentElement().setAttribute("total", total);
        try (GZIPOutputStream reply = new GZIPOutputStream(new ByteArrayOutputStream())) {
            TransformerFactory.newInstance()
                    .newTransformer()
                    .transform(new DOMSource(order), new StreamResult(reply));
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (int number = 0; ; number++) {
            answer(order(number & 0xffff));
            if (number == WARM_UP) System.out.println("started");
        }
    }
}
